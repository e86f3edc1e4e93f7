"""Step 3: plot it. The chart comes back as an artifact."""

import matplotlib.pyplot as plt
import pandas as pd

revenue = pd.read_csv("revenue.csv")
plt.bar(revenue.region, revenue.revenue)
plt.savefig("out/revenue.png")
print(len(revenue), "bars")
