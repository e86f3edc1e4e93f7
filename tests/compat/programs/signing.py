import ssl

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

print(Ed25519PrivateKey.from_private_bytes(bytes(32)).sign(b"message").hex())
print(len(ssl.create_default_context().get_ca_certs()))
