import memtwin as mt

fleet = mt.Fleet("a b c", client="pylibmc")
assert list(fleet.locate_many(["key-0", "key-1"])) == [1, 0]

change = mt.migrate(
    fleet,
    trace=b"key-0\nkey-0\nkey-0\n",
    format="keys",
    rate=1,
    interval="1s",
    events=[{"at": "2s", "kind": "remove", "servers": ["b"]}],
)
assert [interval.misses for interval in change.timeline] == [1, 0, 1]
assert "<svg" in change.to_html()
assert any(anomaly.permanent for anomaly in mt.sync_check("profile-trigger", faults={}).anomalies)
