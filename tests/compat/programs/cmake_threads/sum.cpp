#include <atomic>
#include <cstdio>
#include <thread>

int main()
{
    std::atomic<int> sum{0};
    std::thread other([&] { sum += 40; });
    sum += 2;
    other.join();
    std::printf("%d\n", sum.load());
}
