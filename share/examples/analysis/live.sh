#!/usr/bin/env bash
# live.sh [RUNNER [OPTION]...]
# Three steps in one live session. Each is a contract of its own, and the variables stay.
set -euo pipefail

runner=("${@:-sbx-run}")
session=analysis-$$
trap 'sbx-reap --quiet --session "$session"' EXIT

step() {
    (cd "$(dirname "$0")" && sbx-contract --session "$session" --live --timeout 2m "$@") |
        "${runner[@]}" | jq -r '
        (.value // empty),
        (.artifacts[] | "\(.status) \(.path), \(.media_type)"),
        (select(.status != "succeeded") | .exception.traceback // .message)'
}

step --input sales.csv -c 'import pandas as pd
sales = pd.read_csv("sales.csv").dropna()
len(sales)'

step -c 'revenue = (sales.units * sales.price).groupby(sales.region).sum()
revenue.to_dict()'

step -c 'import matplotlib.pyplot as plt
revenue.plot.bar()
plt.show()'
