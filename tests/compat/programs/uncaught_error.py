import logging

logging.basicConfig(filename="run.log", format="%(levelname)s %(message)s")
logging.warning("about to divide")
print("before")
print(1 / 0)
