def read_labels(path):
    with open(path) as file:
        text = file.read()
    labels = {}
    for line in text.splitlines():
        key, label = line.split("=", 1)
        labels[key] = label
    return labels


def column_width(labels):
    return max(len(label) for label in labels.values()) + 2


if __name__ == "__main__":
    print(column_width(read_labels("labels_fr.txt")))
