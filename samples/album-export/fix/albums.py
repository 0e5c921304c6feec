from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(max_workers=1)


def thumbnail(photo):
    return photo.replace(".jpg", ".thumb.jpg")


def export_album(photos):
    names = []
    for photo in photos:
        names.append(thumbnail(photo))
    return names


def handle_request(photos):
    return pool.submit(export_album, photos).result()


if __name__ == "__main__":
    print(handle_request(["beach.jpg", "hills.jpg"]))
