"""Step 1: load the table, and drop the incomplete rows."""

import csv
import json

with open("sales.csv", newline="") as table:
    sales = [row for row in csv.DictReader(table) if all(row.values())]
with open("clean.json", "w") as clean:
    json.dump(sales, clean)
print(len(sales), "rows")
