"""The private certificate authority behind the link's mutual TLS."""

import secrets
import ssl
import tempfile
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

PEER_NAME = "retentive-link"
_AUTHORITY_NAME = x509.Name.from_rfc4514_string("CN=Retentive link authority")
_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, False, False, False)


def new_authority() -> bytes:
    key = Ed25519PrivateKey.generate()
    certificate = (
        _draft(_AUTHORITY_NAME, key, issuer_key=key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, None)
    )
    return _bundle(certificate, key, serialization.NoEncryption())


def tls_context(authority: bytes, *, server: bool) -> ssl.SSLContext:
    """A context with a fresh identity, which accepts only peers of the same authority."""
    authority_key = serialization.load_pem_private_key(authority, None)
    assert isinstance(authority_key, Ed25519PrivateKey)
    key = Ed25519PrivateKey.generate()
    certificate = (
        _draft(x509.Name.from_rfc4514_string(f"CN={PEER_NAME}"), key, authority_key)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(PEER_NAME)]), critical=False)
        .sign(authority_key, None)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=x509.load_pem_x509_certificate(authority).public_bytes(_PEM).decode())
    # `ssl` reads keys only from files, so this one is written under a throwaway password.
    password = secrets.token_hex(32).encode()
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(_bundle(certificate, key, serialization.BestAvailableEncryption(password)))
        context.load_cert_chain(file.name, password=password)
    return context


def _draft(name: x509.Name, key: Ed25519PrivateKey, issuer_key: Ed25519PrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(_AUTHORITY_NAME, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=36_500))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
    )


def _bundle(
    certificate: x509.Certificate,
    key: Ed25519PrivateKey,
    encryption: serialization.KeySerializationEncryption,
) -> bytes:
    return certificate.public_bytes(_PEM) + key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption)
