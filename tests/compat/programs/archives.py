import gzip
import io
import shutil
import tarfile
import zipfile

text = b"a line\n" * 1000
with zipfile.ZipFile("bundle.zip", "w") as bundle:
    bundle.writestr(zipfile.ZipInfo("notes.txt"), text)
with gzip.GzipFile("bundle.tar.gz", "w", mtime=0) as packed, tarfile.open(None, "w", packed) as tar:
    member = tarfile.TarInfo("notes.txt")
    member.size = len(text)
    tar.addfile(member, io.BytesIO(text))
shutil.unpack_archive("bundle.zip", "unpacked")
print(shutil.copy("unpacked/notes.txt", "copy.txt"))
