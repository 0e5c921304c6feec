def columns_for(role, columns=["name", "team"]):
    columns = list(columns)
    if role == "payroll":
        columns.append("salary")
    return columns


def render(rows, columns):
    lines = [",".join(columns)]
    for row in rows:
        cells = []
        for column in columns:
            cells.append(str(row[column]))
        lines.append(",".join(cells))
    return "\n".join(lines)


def nightly_reports():
    payroll = [{"name": "e-1", "team": "ops", "salary": 5200}]
    directory = [{"name": "e-1", "team": "ops"}]
    first = render(payroll, columns_for("payroll"))
    second = render(directory, columns_for("staff"))
    return first, second


if __name__ == "__main__":
    print(nightly_reports())
