"""Forks a log, and prints what a side thread would be told.

python examples/python/fork.py examples/sample.jsonl
"""

import sys

import sidelog

if len(sys.argv) != 2:
    sys.exit("usage: fork.py LOG")

try:
    with sidelog.Log(sys.argv[1]) as log:
        fork = log.fork()
except sidelog.Error as error:
    sys.exit(f"fork.py: {error}")

print(f"The seed is the parent's first {fork['keep']} events and {len(fork['append'])} more. Then comes:\n")
print(sidelog.boundary_message(fork["snapshot"]))
