import pandas as pd

sales = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90), "units": range(90)})
sales["region"] = ["north", "south", "west"] * 30
summary = sales.groupby([sales.day.dt.month, "region"]).units.agg(["sum", "mean"])
summary.to_csv("summary.csv")
summary.reset_index().to_json("summary.json", orient="records")
print(summary)
print(sales.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").iloc[-1])
