import { Fleet, reshard } from "memtwin";

const before = new Fleet({ servers: "a b", client: "dalli" });
export const moved: number = (await reshard({ before, after: before })).moved;
// @ts-expect-error There is no such client.
new Fleet({ servers: "a", client: "dali" });
