"""What an ingress replica's routes work with."""

from dataclasses import dataclass

from serve_app.access.authenticator import Authenticator
from serve_app.code.service import CodeService
from serve_app.desk.client import Desk
from serve_app.extraction.service import Extractor
from serve_app.gateway.service import Gateway
from serve_app.governance.directory import ProjectDirectory
from serve_app.memories.reader import MemoryReader
from serve_app.memories.service import MemoryService
from serve_app.monitoring.scrape import Scraper
from serve_app.settings import Settings
from serve_app.traffic.counter import TrafficCounter


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    memories: MemoryService
    reader: MemoryReader
    projects: ProjectDirectory
    desk: Desk
    authenticator: Authenticator
    gateway: Gateway
    extractor: Extractor
    code: CodeService
    traffic: TrafficCounter
    scraper: Scraper
