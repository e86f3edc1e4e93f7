import datetime
import io
import zipfile

import openpyxl
from openpyxl.writer.excel import ExcelWriter

book = openpyxl.Workbook()
for row in [("item", "price"), ("tea", 3.5), ("rice", 2), ("total", "=SUM(B2:B3)")]:
    book.active.append(row)
book.properties.created = book.properties.modified = datetime.datetime(2024, 1, 1)
draft = io.BytesIO()
ExcelWriter(book, zipfile.ZipFile(draft, "w")).save()
# Written again without the members' times, so that two runs give the same bytes.
with zipfile.ZipFile(draft) as source, zipfile.ZipFile("prices.xlsx", "w") as final:
    for name in source.namelist():
        final.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
print(list(openpyxl.load_workbook("prices.xlsx").active.values))
