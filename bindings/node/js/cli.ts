#!/usr/bin/env node
// The `memtwin` command.

import { addon } from "./addon.js";
import { LACKS } from "./fallback.js";

if (!addon) console.error(`error: ${LACKS}`);
process.exitCode = addon?.main(process.argv.slice(2)) ?? 2;
