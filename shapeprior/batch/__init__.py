"""Many scans into one folder, in a way that can be stopped and run again.

`run` plans and stores the work, `scan` does one scan, and `workers` spreads it over cores or a cluster. `row` defines
the columns of results.csv. `ledger` records what is done, and `migration` reads the records of version 0.1.0.
"""
