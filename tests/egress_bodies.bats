#!/usr/bin/env bats
# While a run holds a credential, bodies pass the proxy byte for byte, or the request is denied.

load egress

# mirror [ARGUMENT]... < CODE: Python that has `fetch`, which returns the status, all that arrived of
# the body, and whether that is what the server sent. The program compares, since the runner would
# mask the value in its output anyway.
mirror() {
    cat /dev/fd/4 - >body.txt 4<<'PYTHON'
import zlib
def fetch(key, *headers, connection=None, site=SITE, **query):
    line = "GET /mirror?" + urllib.parse.urlencode(query)
    response = send(head(line, f"Authorization: {key}", *headers, site=site), connection or tunnel(site))
    body = b""
    try:
        while piece := response.read1(1 << 16):
            body += piece
    except (http.client.IncompleteRead, OSError):
        pass
    return response.status, body, str(zlib.crc32(body)) == response.headers["X-Crc"]
PYTHON
    probe "$@" <body.txt
}

# boto < CODE: Python that has `s3`, a client of the server. Its access key is the credential.
boto() {
    /usr/bin/python3 -c 'import boto3' || unavailable "python3-boto3"
    cat /dev/fd/4 - >body.txt 4<<'PYTHON'
import boto3, gzip, io, random
s3 = boto3.client("s3", "us-east-1", endpoint_url=f"https://{SITE}", aws_access_key_id=KEY,
                  aws_secret_access_key="the-secret-key-of-the-test")
def noise(count): return random.Random(count).randbytes(count)
PYTHON
    probe <body.txt
    expect '.denials == [] and .stderr == ""'
}

@test "boto3 downloads a large object in ranges, and a range of a small one" {
    grant '{credential: "key", methods: ["GET", "HEAD", "PUT"]}'
    boto <<'PYTHON'
s3.put_object(Bucket="bucket", Key="large", Body=noise(20_480_000))
s3.download_file("bucket", "large", "/tmp/large")
assert open("/tmp/large", "rb").read() == noise(20_480_000)
s3.put_object(Bucket="bucket", Key="small", Body=b"0123456789")
assert s3.get_object(Bucket="bucket", Key="small", Range="bytes=2-4")["Body"].read() == b"234"
PYTHON
    expect_seen 'all(.headers.authorization | contains(env.REAL_KEY)) and
        (map(select(.is_signed).headers.range | values) | sort ==
            ["bytes=0-8388607", "bytes=16777216-", "bytes=2-4", "bytes=8388608-16777215"])'
}

@test "boto3 gets a stored gzip object packed, whole and in ranges" {
    grant '{credential: "key", methods: ["GET", "HEAD", "PUT"]}'
    boto <<'PYTHON'
for packed in gzip.compress(b"a,b\n" * 100_000), gzip.compress(noise(9_000_000), 1):
    s3.put_object(Bucket="bucket", Key="a.gz", Body=packed, ContentEncoding="gzip")
    answer = s3.get_object(Bucket="bucket", Key="a.gz")
    assert (answer["ContentEncoding"], answer["ContentLength"]) == ("gzip", len(packed))
    assert answer["Body"].read() == packed
    s3.download_fileobj("bucket", "a.gz", copy := io.BytesIO())
    assert copy.getvalue() == packed
PYTHON
}

@test "boto3 uploads aws-chunked, also under data-loss checks" {
    local action
    for action in ignore block; do
        grant '{credential: "key", methods: ["GET", "PUT"]}' "{data_loss: {requests: \"$action\"}}"
        boto <<'PYTHON'
for body in b"a", noise(2_500_000):
    s3.put_object(Bucket="bucket", Key="a", Body=io.BytesIO(body), ChecksumAlgorithm="CRC32")
    assert s3.get_object(Bucket="bucket", Key="a")["Body"].read() == body
PYTHON
        expect_seen '.[0].headers["content-encoding"] == "aws-chunked"'
    done
}

@test "a checksum in a trailer reaches the server, with chunks as large as S3 wants them" {
    grant '{credential: "key", methods: ["GET", "PUT"]}'
    boto <<'PYTHON'
import botocore.auth, botocore.awsrequest, botocore.credentials, botocore.httpchecksum as checksum
connection = tunnel()
for body in noise(100_000), b"a", noise(20_000):
    headers = {"Content-Encoding": "aws-chunked", "X-Amz-Trailer": "x-amz-checksum-crc32"}
    request = botocore.awsrequest.AWSRequest("PUT", f"https://{SITE}/bucket/a", headers)
    keys = botocore.credentials.Credentials(KEY, "the-secret-key-of-the-test")
    botocore.auth.S3SigV4Auth(keys, "s3", "us-east-1").add_auth(request)
    lines = [f"{name}: {value}" for name, value in request.headers.items()]
    chunks = checksum.AwsChunkedWrapper(io.BytesIO(body), checksum.Crc32Checksum, "x-amz-checksum-crc32", 999)
    connection.sendall(head("PUT /bucket/a", *lines, "Transfer-Encoding: chunked").encode())
    for piece in chunks:  # they are HTTP's own chunks, as some clients send them
        connection.sendall(piece)
    response = send("", connection)
    assert (response.status, response.read()) == (200, b"")
    assert s3.get_object(Bucket="bucket", Key="a")["Body"].read() == body
PYTHON
}

@test "a body passes as it is in every coding, unless it holds the value: then none of that passes" {
    grant '{credential: "key"}'
    mirror <<'PYTHON'
for how, label in [("", ""), ("", "utf-8"), ("", "gzip"), ("base64", ""), ("gzip", "gzip"), ("gzip", ""),
                   ("members", "gzip"), ("deflate", "deflate"), ("bare", "deflate"), ("br", "br"),
                   ("zstd", "zstd"), ("gzip br", "br"), ("zstd gzip", "zstd, gzip")]:
    accept = "Accept-Encoding: gzip, deflate, br, zstd"
    for shape in {}, {"pace": 1}, {"before": 300_000, "after": 80, "pace": 999}:
        status, _, is_same = fetch("a harmless value", accept, how=how, label=label, **shape)
        assert status == 200 and is_same, (how, label, shape)
        status, body, is_same = fetch(KEY, accept, how=how, label=label, **shape)
        assert not is_same and (status == 403 or shape), (how, label, shape)
        if status == 200 and how in ("", "gzip", "deflate"):
            text = zlib.decompressobj(47).decompress(body) if how else body
            assert len(text) <= shape.get("before", 0), (how, label, shape)
PYTHON
    expect '(.egress | group_by(.rule) | map([.[0].rule, length])) == [["reflection", 39], ["web", 39]] and
        .denials == [{limit: "egress", field: "credentials", detail: ("the response to GET \(env.SITE)" +
            "/mirror holds a credential of this run, which the program may not have")}]'
    expect_seen 'all(.headers["accept-encoding"] == "gzip, deflate, br, zstd")'
}

@test "a compressed stream's event is not held back, and a body that grows without bound is denied" {
    grant '{credential: "key"}'
    mirror <<'PYTHON'
print(zlib.decompressobj(31).decompress(send(head("GET /packed_events")).read1(999)))
print(send(head("GET /bomb")).status)
PYTHON
    expect_lines "b'data: first\\n\\n'" 403
}

@test "no range gives a piece of the value, and other ranges arrive as they were asked for" {
    grant '{credential: "key"}'
    mirror <<'PYTHON'
def part(key, span, **query):
    return fetch(key, f"Range: bytes={span}", **query)[:2]
assert part("0123456789", "2-4") == (206, b"234")
for span in "0-0", "3-6", "9-", "0-1,2-3":
    assert part(KEY, span)[0] == part(KEY, span, how="gzip", label="gzip")[0] == 403, span
large = {"before": 600_000, "after": 600_000}
assert part("0123456789", "600002-600004", **large) == (206, b"234")
for span in "600002-600004", "0-600004", "600002-", "1000-600000", "600002-600004,9-10":
    assert part(KEY, span, **large)[0] == 403, span
assert [len(part(KEY, span, **large)[1]) for span in ("0-499999", "700000-700009")] == [500_000, 10]
PYTHON
    expect_seen '.[0].headers.range == "bytes=2-4" and .[1].headers.range == null'
    expect --slurpfile seen "$WEB/seen" '(.egress | length) == ($seen | length)'
}

@test "nor does a range of an error page, which is not taken for the refusal of a signature" {
    grant '{credential: "key"}'
    probe <<'PYTHON'
for status in 206, 401:
    for key in KEY, "0123456789":
        lines = f"GET /refusal?part_status={status}", f"Authorization: {key}", "Range: bytes=2-4"
        response = send(head(*lines), tunnel())
        print(response.status, response.read()[:3].decode())
PYTHON
    expect_lines "403 sbx" "206 234" "403 sbx" "401 234"
}

@test "the search around a range is paid for, and is not repeated for the same small object" {
    grant '{credential: "key", max_requests: 5}'
    mirror <<'PYTHON'
connection = tunnel()
for key in "0123456789", "0123456789", "0123456789", "9876543210":
    print(fetch(key, "Range: bytes=2-4", connection=connection)[0])
PYTHON
    expect_lines 206 206 206 403
    expect_seen 'length == 5'
    expect '.denials[0].field == "capabilities.web.max_requests"'
}

@test "what cannot be searched is denied only from a server that is sent the credential" {
    grant '{credential: "key"}' '{capabilities: {other: (rules + {hosts: ["other.test:" + env.TLS_PORT]})}}'
    mirror --capability other <<'PYTHON'
for site in SITE, SITE.replace("api", "other"):
    print(fetch("a", "Accept-Encoding: xz", how="xz", label="xz", site=site)[::2])
    print(fetch("this is no brotli", before=80, label="br", site=site)[::2])
PYTHON
    expect_lines "(403, False)"{,} "(200, True)"{,}
    expect '.denials | length == 1 and (.[0].detail | contains("cannot be searched"))'
}

@test "a program that is given the value itself gets it back from a server too" {
    grant '{credential: "key"}' '{credentials: {key: {delivery: "env", header: null}}}'
    mirror <<<'assert fetch(KEY)[1] == KEY.encode() and fetch(KEY, "Range: bytes=0-3")[1] == KEY[:4].encode()'
    expect_egress "200 web" "206 web"
}
