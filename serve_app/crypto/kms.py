"""AWS KMS guards the root key: the database keeps the ciphertext, and each process has it decrypted once."""

from contextlib import closing
from typing import Any

from serve_app.crypto.providers import RootSecret
from serve_app.errors import SetupError

ENCRYPTION_CONTEXT = {"service": "retentive", "purpose": "root key"}
TIMEOUT_S = 5


class AwsKms:
    def __init__(self, key_id: str) -> None:
        self._key_id = key_id

    def secrets(self, guarded: bytes | None) -> list[RootSecret]:
        if guarded is None:
            return []
        # The ciphertext names its KMS key, which differs from the setting until a move to another is done.
        opened = self._call("decrypt", CiphertextBlob=guarded)
        return [RootSecret(opened["Plaintext"], guarded, opened["KeyId"])]

    def stage(self) -> RootSecret:
        guarded = self._call("generate_data_key_without_plaintext", KeyId=self._key_id, NumberOfBytes=32)
        # Decrypting it proves that the store could be opened again.
        return self.secrets(guarded["CiphertextBlob"])[0]

    def promote(self) -> str:
        return (
            f"The new root key is guarded by the KMS key {self._key_id}. "
            "Earlier backups need the root key, or the KMS key, of their day."
        )

    def _call(self, operation: str, **parameters: object) -> Any:
        # Imported here, so that only those who use KMS wait for the SDK to load.
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session

        arn = self._key_id.split(":")
        config = Config(
            region_name=arn[3] if len(arn) > 5 else None,
            connect_timeout=TIMEOUT_S,
            read_timeout=TIMEOUT_S,
            retries={"mode": "standard"},
        )
        try:
            with closing(Session().create_client("kms", config=config)) as client:
                return getattr(client, operation)(EncryptionContext=ENCRYPTION_CONTEXT, **parameters)
        except (BotoCoreError, ClientError) as error:
            raise SetupError(f"AWS KMS did not give the root key (RETENTIVE_KMS_KEY_ID): {error}") from None
