import type { FunctionComponent } from "preact";
import * as ring from "./ring/Ring";

export interface ViewProps<State> {
  state: State;
  update: (change: Partial<State>) => void;
}

/** A view keeps all that a link should reproduce in one JSON value. */
export interface ViewModule {
  initial: object;
  Page: FunctionComponent<{ state: never; update: (change: object) => void }>;
}

export interface ViewEntry {
  name: string;
  label: string;
  question: string;
  load: () => Promise<ViewModule>;
}

export const VIEWS: [ViewEntry, ...ViewEntry[]] = [
  {
    name: "ring",
    label: "Ring",
    question: "Which keys move when the servers change?",
    load: async () => ring,
  },
  {
    name: "clients",
    label: "Clients",
    question: "Do your clients agree on where a key lives?",
    load: () => import("./clients/Clients"),
  },
  {
    name: "capacity",
    label: "Capacity",
    question: "How much memory does your traffic need?",
    load: () => import("./capacity/Capacity"),
  },
  {
    name: "migration",
    label: "Migration",
    question: "Will the database survive the change?",
    load: () => import("./migration/Migration"),
  },
  {
    name: "sync",
    label: "Sync",
    question: "Can the cache disagree with the database?",
    load: () => import("./sync/Sync"),
  },
  {
    name: "console",
    label: "Console",
    question: "What does memcached do with your commands?",
    load: () => import("./console/Console"),
  },
];
