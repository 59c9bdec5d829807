import { Fleet, migrate, syncCheck } from "memtwin";
import mainJob from "./main-job.cjs";

console.log(await mainJob({ Fleet, migrate, syncCheck }));
