"""Usage: archive.py DIRECTORY NAME OUTPUT

Writes DIRECTORY, as NAME, to a .tar.gz whose bytes depend only on the files and on SOURCE_DATE_EPOCH.
The options that would make tar do this differ between GNU's and macOS's.
"""

import gzip
import os
import sys
import tarfile


def normalise(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mtime = int(os.environ["SOURCE_DATE_EPOCH"])
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def main(directory: str, name: str, output: str) -> None:
    with open(output, "wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
        with tarfile.open(fileobj=compressed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
            archive.add(directory, name, filter=normalise)  # which sorts each folder


if __name__ == "__main__":
    main(*sys.argv[1:])
