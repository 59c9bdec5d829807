"""Times one operation: python operation.py OPERATION REQUEST"""

import json
import sys
import time

import memtwin

if __name__ == "__main__":
    operation = getattr(memtwin, sys.argv[1].replace("import", "import_fleet"))
    request = json.loads(sys.argv[2])
    started = time.perf_counter()
    report = operation(**request)
    print(json.dumps({"seconds": time.perf_counter() - started, "answer": report.to_dict()}))
