import csv

import pytest

from causalgp import Lever, StudyFolder


class Lab(StudyFolder):
    """A folder that collects its notices, with a user's hands on the sheet."""

    def __init__(self, path, notify=None):
        self.notices = []
        super().__init__(path, self.notices.append)
        self.sheet = self.path / "trials.csv"

    def rows(self, separator=","):
        with self.sheet.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter=separator))

    def save(self, rows):
        with self.sheet.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)

    def edit(self, index, cells):
        rows = self.rows()
        rows[index] |= cells
        self.save(rows)

    def results(self):
        return {
            trial.id: trial.outcomes.get("Yield") for trial in self.study().records if trial.status == "done"
        }


@pytest.fixture
def new_lab(tmp_path):
    def create(name="study", graph="{Temp, Solvent} -> Purity -> Yield; Temp -> Yield", **options):
        levers = {"Temp": Lever(20, 80), "Solvent": Lever(choices=["water", "ethanol", "none"], cost=2)}
        arguments = {"target": "Yield", "goal": "maximize", "levers": levers, "notify": print} | options
        return Lab.create(tmp_path / name, graph, **arguments)

    return create


@pytest.fixture
def lab(new_lab):
    """Trial 1 is done, and trials 2 and 3 are pending."""
    lab = new_lab()
    lab.add({"Temp": 30, "Solvent": "water"}, {"Yield": 41.5, "Purity": 0.8})
    lab.save([*lab.rows(), {"set: Temp": "50.5"}, {"set: Temp": "70", "set: Solvent": "ethanol"}])
    lab.correct(1)
    return lab
