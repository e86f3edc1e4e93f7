import sqlite3

database = sqlite3.connect("ledger.db")
database.execute("create table entry (account text, cents integer)")
with database:
    database.executemany("insert into entry values (?, ?)", [("ab"[n % 2], n) for n in range(5000)])
print(database.execute("select account, sum(cents) from entry group by 1").fetchall())
database.close()
