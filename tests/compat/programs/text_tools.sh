set -euo pipefail
printf '%s\n' pear apple fig apple pear apple >fruit.txt
sort fruit.txt | uniq -c | sort -rn | awk '{ print $2 "," $1 }' | tee counts.csv
sed -i 's/fig/plum/' fruit.txt
diff <(sort -u fruit.txt) <(printf '%s\n' apple pear) || true
jq -Rn '[inputs | split(",") | {(.[0]): .[1]}] | add' counts.csv
sqlite3 :memory: 'select 6 * 7'
echo é | iconv -t latin1 | od -An -tx1
