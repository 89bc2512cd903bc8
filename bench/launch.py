"""Usage: launch.py COMMAND...   Runs it, then prints its microseconds and peak resident bytes.

A child's peak starts from its parent's size, so the parent has to be as small as this.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{(time.perf_counter() - start) * 1e6} {usage.ru_maxrss * 1024}")
    sys.exit(0 if status == 0 else 1)
