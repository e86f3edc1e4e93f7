import concurrent.futures
import math

if __name__ == "__main__":
    with concurrent.futures.ProcessPoolExecutor() as pool:
        print(list(pool.map(math.factorial, range(12))))
    with concurrent.futures.ThreadPoolExecutor() as threads:
        print(sum(threads.map(abs, range(-100, 0))))
