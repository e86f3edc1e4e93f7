"""Step 2: revenue by region, from what step 1 left."""

import pandas as pd

sales = pd.read_csv("clean.csv")
revenue = (sales.units * sales.price).groupby(sales.region).sum().rename("revenue")
revenue.to_csv("revenue.csv")
print(", ".join(f"{region} {total:.2f}" for region, total in revenue.items()))
