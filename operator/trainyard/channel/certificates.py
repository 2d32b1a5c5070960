"""The channel's certificate authority, kept in a Secret, and the certificate that the operator serves."""

import base64
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from trainyard.cluster.client import SECRETS, ApiError, Client
from trainyard.settings import Settings

AUTHORITY_LIFE = timedelta(days=30 * 365)
CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Identity:
    """A certificate with its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def load(cls, certificate: bytes, key: bytes) -> "Identity":
        loaded = serialization.load_pem_private_key(key, None)
        if not isinstance(loaded, ec.EllipticCurvePrivateKey):
            raise ValueError("the channel's CA must have an elliptic-curve key: delete its Secret to get a new one")
        return cls(x509.load_pem_x509_certificate(certificate), loaded)

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def issue(name: str, authority: Identity | None = None, life: timedelta = AUTHORITY_LIFE) -> Identity:
    """Issue a server certificate from `authority` or, without one, make a new authority.

    The certificate has the key identifiers and usages that Python 3.13's strict verification asks for.
    """
    key, now, is_authority = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), authority is None
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name[:64])])
    signer = authority.key if authority else key
    unused = (
        "content_commitment",
        "key_encipherment",
        "data_encipherment",
        "key_agreement",
        "encipher_only",
        "decipher_only",
    )
    usage = x509.KeyUsage(
        digital_signature=True, key_cert_sign=is_authority, crl_sign=is_authority, **dict.fromkeys(unused, False)
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(authority.certificate.subject if authority else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if authority:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    return Identity(builder.sign(signer, hashes.SHA256()), key)


async def stored_authority(client: Client, settings: Settings) -> Identity:
    """Return the authority in the operator's Secret, which is created if it is missing.

    Helm does not make the Secret, because running pods trust the authority across upgrades and reinstalls.
    """
    new, name = issue("Trainyard channel"), f"{settings.name}-ca"
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": settings.namespace},
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": new.certificate_pem.decode(), "tls.key": new.key_pem.decode()},
    }
    try:
        stored = await client.create(secret)
    except ApiError as error:
        if error.code != 409:
            raise
        stored = await client.request("GET", SECRETS.path(settings.namespace, name))
    return Identity.load(*(base64.b64decode(stored["data"][key]) for key in ("tls.crt", "tls.key")))


def renew(context: ssl.SSLContext, authority: Identity, settings: Settings) -> None:
    """Load a new server certificate for future connections. Open ones go on, and agents trust only the authority."""
    identity = issue(settings.channel_host, authority, timedelta(seconds=settings.certificate_seconds))
    with tempfile.NamedTemporaryFile() as file:  # ssl loads keys from files only
        file.write(identity.certificate_pem + identity.key_pem)
        file.flush()
        context.load_cert_chain(file.name)
