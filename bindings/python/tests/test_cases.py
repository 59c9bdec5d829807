"""The cases and recorded placements that every host must reproduce."""

import json
import pickle
from functools import reduce
from pathlib import Path

import pytest

import memtwin as mt

TESTS = Path(__file__).resolve().parents[3] / "tests"
CASES = [
    case for path in sorted(TESTS.glob("cases/*.json")) for case in json.loads(path.read_bytes())
]


def at(document, pointer):
    def step(value, name):
        name = name.replace("~1", "/")
        return value[int(name)] if isinstance(value, list) else value[name]

    return reduce(step, pointer.split("/")[1:], document)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    operation = getattr(mt, case["operation"].replace("import", "import_fleet"))
    if "error" in case:
        with pytest.raises(mt.Error) as raised:
            operation(**case["request"])
        copy = pickle.loads(pickle.dumps(raised.value))
        assert {name: getattr(copy, name) for name in case["error"]} == case["error"]
        return
    report = operation(**case["request"])
    for document in (report, report.to_dict()):
        assert {pointer: at(document, pointer) for pointer in case["expect"]} == case["expect"]
    assert pickle.loads(pickle.dumps(report)) == report
    assert len(report.to_pandas()) == len(report.to_polars()) > 0


def test_recorded_placements():
    folder, checked = TESTS / "placement" / "vectors", 0
    for path in folder.glob("*.json"):
        if path.name.startswith("keys"):
            continue
        vectors = json.loads(path.read_bytes())
        keys = json.loads((folder / vectors["keys"]).read_bytes())
        for case in vectors["cases"]:
            options = {name.replace("-", "_"): value for name, value in case["options"].items()}
            fleet = mt.Fleet(case["servers"], client=vectors["profile"], **options)
            servers = [*fleet.servers, None]
            for key, owner, recorded in zip(
                keys, fleet.locate_many(keys), case["owners"], strict=True
            ):
                if recorded is not None:
                    assert (owner, fleet.locate(key)) == (recorded, servers[recorded]), (
                        path.name,
                        key,
                    )
                    checked += 1
    assert checked == 237_557
