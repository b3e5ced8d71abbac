"""A stand-in for AWS KMS on loopback, for the real SDK to call. It binds a ciphertext to its key and context."""

import json
import os
import threading
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

ARN = "arn:aws:kms:eu-west-1:000000000000:key/"


class Kms(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.enabled = {f"{ARN}one", f"{ARN}two"}
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self.answering = threading.Event()
        self.answering.set()
        self._issued: dict[bytes, tuple[str, object, bytes]] = {}
        self.variables = {
            "AWS_ENDPOINT_URL_KMS": f"http://127.0.0.1:{self.server_address[1]}",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def answer(self, operation: str, body: dict[str, Any]) -> dict[str, str]:
        self.calls.append((operation, body))
        self.answering.wait()
        if operation == "GenerateDataKeyWithoutPlaintext":
            if body["KeyId"] not in self.enabled:
                return {"__type": "NotFoundException", "message": "No such key."}
            blob = os.urandom(64)
            self._issued[blob] = body["KeyId"], body.get("EncryptionContext"), os.urandom(body["NumberOfBytes"])
            return {"KeyId": body["KeyId"], "CiphertextBlob": b64encode(blob).decode()}
        key_id, context, plain = self._issued[b64decode(body["CiphertextBlob"])]
        if context != body.get("EncryptionContext"):
            return {"__type": "InvalidCiphertextException"}
        if key_id not in self.enabled:
            return {"__type": "DisabledException", "message": f"{key_id} is disabled."}
        return {"KeyId": key_id, "Plaintext": b64encode(plain).decode()}


class _Handler(BaseHTTPRequestHandler):
    server: Kms

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(self.headers["X-Amz-Target"].removeprefix("TrentService."), body)
        self.send_response(400 if "__type" in answer else 200)
        self.send_header("Content-Type", "application/x-amz-json-1.1")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_: object) -> None:
        pass
