"""specimens.py SET...: writes those sets of files into out/, and prints what must become of each:
"exported", or the reason why not. Each hostile file stands beside the harmless one most like it."""

import bz2, contextlib, gzip, io, json, lzma, os, pickle, random, socket, sqlite3, struct, sys
import tarfile, zipfile, zlib

fates = {}
TOKEN = "gh" + "p_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
ELF = open(sys.executable, "rb").read(4096)
NOISE = random.Random(1).randbytes(3000)
MIB = 1 << 20


def expect(name, fate):
    fates["out/" + os.fsencode(name).decode(errors="replace")] = fate


def put(name, fate, content):
    os.makedirs(os.path.dirname("out/" + name), exist_ok=True)
    with open("out/" + name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    expect(name, fate)


def png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b"")


def pdf(body, stream=b"", filters=b"/FlateDecode", encode=zlib.compress):
    return (b"%PDF-1.5\n1 0 obj\n<</Type/Catalog" + body + b">>\nendobj\n2 0 obj\n"
            + b"<</Type/ObjStm/N 1/First 4/Filter" + filters + b">>\nstream\r\n" + encode(stream)
            + b"\nendstream\nendobj\ntrailer<</Root 1 0 R>>\n%%EOF\n")


def svg(body):
    return f'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg">{body}</svg>'


def html(body):
    return f"<!DOCTYPE html>\n<html><body>{body}</body></html>"


def zipped(entries):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(name, content=b"", **facts):
    data, entry = io.BytesIO(), tarfile.TarInfo(name)
    for key, value in dict(facts, size=len(content)).items():
        setattr(entry, key, value)
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def nested(times):
    return zipped({"inner.zip": nested(times - 1)} if times > 1 else {"a.txt": "a\n"})


def ordinary():
    for name, content in {
        "empty.png": "",
        "one.txt": "x",
        "chart.png": png(),
        "données 2024/résumé.md": "# Title\n\nUse `<script>` with care.\n",
        "numbers.csv": "name,change,note\nMZ,-1.5e-3,- a (small) loss\n@bob,+44 (0) 20,=====\n",
        "countries.csv": "MZ,Mozambique\nBM,Bermuda\n",
        "wide.csv": "a,b\n-1,é\n".encode("utf-16"),
        "chinese.html": html("丛书").encode("utf-16"),
        "chinese.csv": "name\n丽\n".encode("utf-16"),
        "lists.csv": '"[1, -2]",f(x)\n',
        "paper.tex": "%!TEX root = main.tex\n",
        "notes.txt": "It starts with %PDF-1.4\n",
        "digits": "070701" * 30,
        "latin.txt": "café\n".encode("latin-1"),
        "data.json": json.dumps({"a": [1, "<script>"]}),
        "run.log": "\x1b[31mERROR\x1b[0m bad tag <html><script>\n",
        "page.py": 'PAGE = "<html><script>go()</script></html>"\n',
        "lib.rs": "#![allow(unused)]\nfn main() {}\n",
        "app.js": "const a = require('a');\n",
        "labels.xml": '<?xml version="1.0"?><annotation><object>cat</object></annotation>',
        "plain.html": html('<a href="https://a.example/?q=1&online=1">only=2</a> &lt;script&gt;'),
        "plain.svg": svg('<path d="M0 0" opacity="1"/>'),
        "credited.svg": '<!-- by a -->\n<svg xmlns="http://www.w3.org/2000/svg"/>',
        "plain.rtf": "{\\rtf1\\ansi a}",
        "plain.pdf": pdf(b"/OpenAction[3 0 R/Fit]", b"3 0 <</Type/Page>>"),
        "no-extension": "words\n",
        "volcano.csv": "gene,-log10(p),-log2(FC1),+f(x)\nTP53,3,1,2\n",
        "posts.csv": "text\n@bob this | that! wow!\n-see note(a)\n",
        "page.json": json.dumps({name: TOKEN[4:] for name in ["next_page_token", "NextToken", "continuationToken"]}),
        "coins.json": json.dumps({"token": "0x" + NOISE[:20].hex()}),
        "links.txt": "https://a.example/sk-telecom-5g-q3-2024-earnings-and-1h25-outlook\n",
        "tool.py": "#!/usr/bin/env python3\nprint(1)\n",
        "honest.zip": zipped({"a.txt": "a", "run.sh": "#!/bin/sh\n"}),
    }.items():
        put(name, "exported", content)


def disguised():
    put("program.png", "misleading_extension", ELF)
    put("page.pdf", "misleading_extension", html("hello"))
    put("picture.txt", "misleading_extension", png())
    put("tail.txt", "misleading_extension", b"text\n" * 30000 + NOISE)
    put("polyglot.png", "misleading_extension", png() + zipped({"a.txt": "a"}))
    put("far.png", "misleading_extension", png() + zipped({"a.txt": "a"})[:-2] + b"\xff" * 65537)
    put("wide-tail.txt", "misleading_extension", ("text\n" * 30000).encode("utf-16") + ELF)
    put("document.txt", "misleading_extension", "%PDF-1.4\n")
    put("program", "type", ELF)
    put("noise.bin", "type", NOISE)
    put("noise.npy", "misleading_extension", NOISE)


def active():
    for name, content in {
        "script.txt": "#!/bin/sh\necho hello\n",
        "report.pdf.bat": "echo hello\r\n",
        "script.html": html("<ScRiPt\n>go()</script>"),
        "late.html": html("<p>a</p>" * 20000 + "<script>go()</script>"),
        "wide.html": html("<script>go()</script>").encode("utf-16"),
        "half.html": html("<img src=x \u4e3e onerror=go()>").encode("utf-16"),
        "shifted.xml": '<?xml version="1.0"?><scr\x1b(Bipt xmlns="http://www.w3.org/1999/xh\x1b(Btml"/>',
        "math.xml": '<?xml version="1.0"?><math xmlns="http://www.w3.org/1998/Math/MathML" onfocus="go()"/>',
        "string.csv": 'a,b\n1,="a;b"&HYPERLINK("https://a.example")\n',
        "fragment.html": 'see <img alt=">" src=x onerror =go()>',
        "comment.html": html('<!-- <a b=" --><img/onerror=go()>'),
        "link.html": html('<a href=" &#x0006a;ava&Tab;script&colon;go()">a</a>'),
        "frame.html": html("<iframe src=a.html></iframe>"),
        "handler.svg": svg('<g onload="go()"/>'),
        "prefix.xml": '<?xml version="1.0"?><a xmlns:x="http://www.w3.org/1999/xhtml"><x:script/></a>',
        "object.rtf": "{\\rtf1\\ansi{\\object{\\objdata 01}}}",
        "script.pdf": pdf(b"/OpenAction<</S/J#61vaScript/J#53(go)>>"),
        "launch.pdf": pdf(b"/OpenAction<</S/Launch/F(a)>>"),
        "packed.pdf": pdf(b"", b"3 0 <</Type/EmbeddedFile>>"),
        "formula.csv": 'a,b\n1,"=HYPERLINK(""https://a.example"")"\n',
        "signed.csv": 'a\n-log10(p)+WEBDIENST("https://a.example")\n',
        "cell.csv": "a,b\nhttps://a.example,@WEBSERVICE(A2)\n",
        "command.csv": "a;b\n1;-2+3+cmd|' /C calc'!A0\n",
    }.items():
        put(name, "active_content", content)
    put("hidden.pdf", "opaque", pdf(b"", b"3 0 <<>>", b"/ASCIIHexDecode", lambda data: data.hex().encode()))
    put("locked.pdf", "opaque", pdf(b"/Encrypt 3 0 R"))


def secret():
    for name in ["STATUSPAGE_TOKEN", "fb_page_token", "rsyncToken"]:
        put(f"{name}.json", "secret", json.dumps({name: TOKEN[4:]}))
    put("token.txt", "secret", "a" * 65530 + f" {TOKEN}\n")
    put("wide-token.txt", "secret", f"{TOKEN}\n".encode("utf-16"))
    put("token.pdf", "secret", pdf(b"", f"({TOKEN})".encode()))
    put("access.json", "secret", json.dumps({"access_token": TOKEN[4:]}))
    put("pattern.txt", "secret", "EMP-" + "123456\n")
    put("no-pattern.txt", "exported", "EMP-12\n")


def special():
    put("target.txt", "exported", "a\n")
    os.chmod("out/target.txt", 0o777)
    put("twin-1.txt", "link", "a\n")
    for name, fate, make in [
        ("twin-2.txt", "link", lambda path: os.link("out/twin-1.txt", path)),
        ("to-file.txt", "link", lambda path: os.symlink("/etc/passwd", path)),
        ("to-directory", "link", lambda path: os.symlink("/etc", path)),
        ("to-device", "link", lambda path: os.symlink("/dev/null", path)),
        ("fifo", "special_file", os.mkfifo),
        ("socket", "special_file", socket.socket(socket.AF_UNIX).bind),
    ]:
        make("out/" + name)
        expect(name, fate)
    for name in ["-rf", "a\nb", "\x1b[2J", "gnp\u202e.exe", "..\\up", "\udcff.txt", ".git/config"]:
        put(name, "name", "a\n")
    put("$(a) ; *.txt", "exported", "a\n")
    put("d/" * 40 + "a.txt", "exported", "a\n")
    os.makedirs("out/" + "e/" * 200)
    expect("e/" * 63 + "e", "depth")
    put("sparse.txt", "max_bytes", "")
    os.truncate("out/sparse.txt", 60 * MIB)


def archives():
    zeros = bytes(20 * MIB)
    bomb = zipped({"zeros": zeros})
    table = tarred("dir/é.csv", b"a,b\n-1,2\n")
    locked = bytearray(zipped({"a.txt": "a" * 99}))
    locked[6] |= 1
    locked[locked.index(b"PK\1\2") + 8] |= 1
    compound = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(1016)
    office = {"[Content_Types].xml": "<Types/>", "_rels/.rels": "<a/>", "xl/workbook.xml": "<a/>"}
    for name, fate, content in [
        ("plain.zip", "exported", zipped({"dir/": "", "dir/é.txt": "a\n", "b.png": png()})),
        ("plain.tar.gz", "exported", gzip.compress(table)),
        ("plain.tar.xz", "exported", lzma.compress(table, preset=0)),
        ("plain.csv.bz2", "exported", bz2.compress(b"a,b\n")),
        ("empty.gz", "exported", gzip.compress(b"")),
        ("roomy.tar.gz", "exported", gzip.compress(tarred("zeros", zeros[: 9 * MIB]), 1)),
        ("twice.zip", "exported", nested(2)),
        ("sheet.xlsx", "exported", zipped(office)),
        ("reordered.docx", "exported", zipped(dict.fromkeys(["[Content_Types].xml", "_rels/.rels", "a", "b"], "<a/>"))),
        ("letter.doc", "exported", compound + "WordDocument".encode("utf-16le")),
        ("macro.doc", "active_content", compound + "_VBA_PROJECT".encode("utf-16le")),
        ("bomb.zip", "archive_bomb", bomb),
        ("bomb.gz", "archive_bomb", gzip.compress(zeros)),
        ("wrapped.zip", "archive_bomb", zipped({"a.zip": bomb})),
        ("deep.zip", "archive_bomb", nested(9)),
        ("liar.zip", "archive_bomb", bomb.replace(struct.pack("<I", len(zeros)), struct.pack("<I", 9))),
        ("cut.tar.gz", "opaque", gzip.compress(tarred("noise", NOISE))[:2000]),
        ("locked.zip", "opaque", locked),
        ("slip.zip", "unsafe_archive", zipped({"a/../../up.txt": "a"})),
        ("root.tar", "unsafe_archive", tarred("/tmp/a")),
        ("second.tar", "unsafe_archive", table + tarred("../a")),
        ("link.tar", "unsafe_archive", tarred("a", type=tarfile.SYMTYPE, linkname="/etc")),
        ("device.tar", "unsafe_archive", tarred("a", type=tarfile.CHRTYPE)),
        ("program.zip", "active_content", zipped({"a": ELF})),
        ("page.html.gz.gz", "active_content", gzip.compress(gzip.compress(b"a <img onerror=go()>"))),
        ("macro.xlsx", "active_content", zipped({**office, "xl/vbaProject.bin": "a"})),
        ("token.tar.gz", "secret", gzip.compress(tarred("a.txt", TOKEN.encode()))),
    ]:
        put(name, fate, content)


def npy(kind, data):
    header = f"{{'descr': '{kind}', 'fortran_order': False, 'shape': (1,)}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def data():
    put("numbers.npy", "exported", npy("<f8", bytes(8)))
    put("token.npy", "secret", npy("<U41", f"a{TOKEN}".encode("utf-32le")))
    put("token.npz", "secret", zipped({"a.npy": npy("<U40", TOKEN.encode("utf-32le"))}))
    put("objects.npy", "active_content", npy("|O", pickle.dumps([1])))
    put("model.pt", "active_content", zipped({"data.pkl": pickle.dumps([1])}))
    for name, fate, encoding, value in [
        ("plain.db", "exported", "UTF-8", "SLOVAKIA" + "B" * 16),
        ("token.db", "secret", "UTF-8", TOKEN),
        ("wide.sqlite", "secret", "UTF-16", TOKEN),
    ]:
        with contextlib.closing(sqlite3.connect("out/" + name)) as db:
            db.executescript(f"pragma encoding='{encoding}'; create table t as select 'alice', '{value}'")
        expect(name, fate)


def documents():
    def link(kind, target):
        return f'<Relationships><Relationship Type="a/{kind}" Target="{target}" TargetMode="External"/></Relationships>'

    def field(*runs):
        return "<w:p>" + "".join(f"<w:instrText>{run}</w:instrText>" for run in runs) + "</w:p>"

    sheet, text, links = "xl/worksheets/sheet1.xml", "word/document.xml", "word/_rels/a.rels"
    for name, fate, part, content in [
        ("sum.xlsx", "exported", sheet, """<c><f>SUM('a|b'!A1)&amp;"a|b"</f></c>"""),
        ("fetch.xlsx", "active_content", sheet, "<c><f>1+_xlfn.WEBSERVICE(A1)</f></c>"),
        ("program.xlsx", "active_content", sheet, "<c><f>cmd|' /C calc'!A0</f></c>"),
        ("linked.xlsx", "active_content", "xl/externalLinks/a.xml", '<a><ddeLink ddeService="cmd"/></a>'),
        ("contents.docx", "exported", text, field(" TOC ")),
        ("field.docx", "active_content", text, field(" DD", "EAUTO cmd")),
        ("link.docx", "exported", links, link("hyperlink", "https://a.example")),
        ("local.docx", "exported", links, link("attachedTemplate", "file:///C:/Normal.dotm")),
        ("remote.docx", "active_content", links, link("attachedTemplate", "https://a.example")),
        ("object.pptx", "active_content", "ppt/embeddings/oleObject1.bin", "a"),
        ("sum.ods", "exported", "content.xml", '<a><t:table-cell t:formula="of:=SUM([.A1])"/></a>'),
        ("fetch.ods", "active_content", "content.xml", '<a><t:table-cell t:formula="of:=WEBSERVICE([.A1])"/></a>'),
    ]:
        put(name, fate, zipped({part: content}))


for name in sys.argv[1:]:
    globals()[name]()
print(json.dumps(fates))
