import io
import zipfile

import docx

letter = docx.Document()
letter.add_heading("Quarterly report")
letter.add_paragraph("Sales rose.")
draft = io.BytesIO()
letter.save(draft)
# Written again without the members' times, so that two runs give the same bytes.
with zipfile.ZipFile(draft) as source, zipfile.ZipFile("report.docx", "w") as final:
    for name in source.namelist():
        final.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
print([paragraph.text for paragraph in docx.Document("report.docx").paragraphs])
