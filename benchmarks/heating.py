"""How well the confounder terms recover a hidden heating schedule.

TABLE has hourly temperatures and, for each heated ROOM, a column ROOM_setpoint, which the fit never sees.
"""

import argparse

import causalgp as cg


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    data = cg.read_table(parser.parse_args().table)
    hidden = {
        name.removesuffix("_setpoint"): data.pop(name) for name in list(data) if name.endswith("_setpoint")
    }
    # The paper's model of its house: one lag and no same-time edges.
    lagged = {"lags": 1, "forbid": [(cause, effect, 0) for cause in data for effect in data]}
    fits = cg.discover(data), cg.discover(data, **lagged)
    print("| room | defaults | its mean day | lags only | its mean day |\n|---|---|---|---|---|")
    for room, setpoint in hidden.items():
        matches = []
        for found in fits:
            term = found.confounder(room, centred=True)["mean"]
            days = [series.groupby(series.index.hour).mean() for series in (term, setpoint)]
            matches += [term.corr(setpoint), days[0].corr(days[1])]
        print(f"| {room} |", *(f"{match:.2f} |" for match in matches))


if __name__ == "__main__":
    main()
