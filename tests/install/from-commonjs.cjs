require("./main-job.cjs")(require("memtwin")).then(console.log);
