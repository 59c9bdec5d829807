module.exports = async function mainJob({ Fleet, migrate, syncCheck }) {
  const fleet = new Fleet({ servers: "a b c", client: "pylibmc" });
  const { timeline } = await migrate({
    fleet,
    trace: { text: "key-0\nkey-0\nkey-0\n" },
    format: "keys",
    rate: 1,
    interval: "1s",
    events: [{ at: "2s", kind: "remove", servers: ["b"] }],
  });
  const { anomalies } = await syncCheck({ design: "profile-trigger", faults: {} });
  const answers = [
    ...fleet.locateMany(["key-0", "key-1"]),
    ...timeline.map((interval) => interval.misses),
    anomalies.some((anomaly) => anomaly.permanent),
  ].join();
  if (answers !== "1,0,1,0,1,true") throw new Error(`wrong answers: ${answers}`);
  return "passed";
};
