"""Step 1: load the table, and drop the incomplete rows."""

import pandas as pd

sales = pd.read_csv("sales.csv").dropna()
sales.to_csv("clean.csv", index=False)
print(len(sales), "rows")
