def ranked(scores):
    return sorted(scores.items(), key=lambda entry: entry[1], reverse=True)


def leads(table):
    result = {}
    for position in range(len(table)):
        team, points = table[position]
        next_points = table[position + 1][1]
        result[team] = points - next_points
    return result


if __name__ == "__main__":
    table = ranked({"red": 31, "blue": 44, "green": 27})
    for team, lead in leads(table).items():
        print(f"{team} leads by {lead}")
