print("this will take a while")
while True:
    pass
