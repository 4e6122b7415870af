"""How many sites does this district need?

    python examples/how_many_sites.py [SCENARIO]

A sweep runs the same drives with more and more of the grid's sites, nearest the centre first. The
area stays the same, so a position that no site hears counts against a sparse network. A site's rays
and students do not depend on the others, so each is built once; the built-in district ships them.
"""

import sys

from bbk_sim import load_scenario, sweep

GOAL = 0.90  # of all positions within 1 m

scenario = load_scenario(sys.argv[1] if len(sys.argv) > 1 else None)
most = scenario.sites.count
counts = [count for count in (2, 7, 13, 19, 37) if count < most] + [most]

# Interrupt it and start again: finished runs are kept. Add "seed": [0, 1, 2] to see the spread.
swept = sweep(scenario, {"sites.count": counts}, out="results/sites")
print(swept)

# The table is a data frame with a row for each run, and `swept.plot().show()` draws it.
enough = swept.table[swept.table["under_1m"] >= GOAL]
if enough.empty:
    print(f"\nEven {most} sites do not put {GOAL:.0%} of positions within 1 m.")
else:
    fewest = enough["sites.count"].min()
    print(f"\nOf the counts tried, {fewest} sites put {GOAL:.0%} of positions within 1 m.")
