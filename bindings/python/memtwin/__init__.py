"""A twin of a memcached fleet: where keys go, what a change costs, and whether the cache can
disagree with the database.

>>> import memtwin as mt
>>> fleet = mt.Fleet("cache-a, cache-b, cache-c", client="pylibmc")
>>> print(fleet.locate("key-0"))
cache-b:11211
"""

from . import _native
from . import reports as reports
from ._errors import Error as Error
from ._fleet import Fleet as Fleet
from ._native import Connection as Connection
from ._native import Server as Server
from ._operations import *  # noqa: F403
from ._records import Report as Report
from ._records import write_html as write_html
from ._sweep import Sweep as Sweep
from ._sweep import replay_across as replay_across
from ._sweep import sweep as sweep
from .store import Parser as Parser
from .store import Store as Store
from .store import StoreServer as StoreServer
from .store import serve as serve

__version__: str = _native.VERSION
