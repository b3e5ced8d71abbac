from prometheus_client.parser import text_string_to_metric_families

from tests.support.cluster import Api

TOKEN = "for-operators-only"


class Scrape:
    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        assert len({(name, *sorted(labels.items())) for name, labels, *_ in self.samples}) == len(self.samples)

    def values(self, name: str, **labels: str) -> list[float]:
        return [s.value for s in self.samples if s.name == f"retentive_{name}" and labels.items() <= s.labels.items()]

    def total(self, name: str, **labels: str) -> float:
        return sum(self.values(name, **labels))


async def scrape(api: Api) -> Scrape:
    response = await api.with_key(TOKEN).http.get("/metrics")
    assert response.status_code == 200, response.text
    return Scrape(response.text)
