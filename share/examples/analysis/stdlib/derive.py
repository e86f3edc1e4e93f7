"""Step 2: revenue by region, from what step 1 left."""

import json

revenue: dict[str, float] = {}
with open("clean.json") as clean:
    for row in json.load(clean):
        earned = int(row["units"]) * float(row["price"])
        revenue[row["region"]] = revenue.get(row["region"], 0) + earned
with open("revenue.json", "w") as table:
    json.dump(revenue, table)
print(", ".join(f"{region} {total:.2f}" for region, total in revenue.items()))
