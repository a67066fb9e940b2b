"""The workloads on asyncio. ../library.mjs describes them and the command line."""
import asyncio
import gc
import resource
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import aiosqlite
import uvloop
from aiohttp import web

BATCH, LANES, THREADS, ROWS, SLEEPS = 32, 64, 2, 10_000, 100_000
LONGEST_TIMER_MS, PENDING_MS = 100, 1000
BODY = b'{"message":"Hello, World!"}'
WARM_UP_MS, MEASURE_MS = map(int, sys.argv[2:4])
TARGET = "".join(sys.argv[4:])


async def warmed(measure: Callable[[float], Awaitable[float]]) -> float:
    await measure(WARM_UP_MS / 1000)
    return await measure(MEASURE_MS / 1000)


async def rate(lanes: int, batch: Callable[[range], Awaitable[None]]) -> float:
    async def drive(seconds: float) -> float:
        start, started = time.monotonic(), 0

        async def lane() -> None:
            nonlocal started
            while time.monotonic() < start + seconds:
                started += BATCH
                await batch(range(started - BATCH, started))

        await asyncio.gather(*(lane() for _ in range(lanes)))
        return started / (time.monotonic() - start)

    return await warmed(drive)


async def spawn() -> float:
    loop = asyncio.get_running_loop()

    async def add_one_later(number: Awaitable[int]) -> int:
        return await number + 1

    async def batch(numbers: range) -> None:
        for n in numbers:
            number = loop.create_future()
            child = asyncio.Task(add_one_later(number), loop=loop, eager_start=True)
            number.set_result(n)
            assert await child == n + 1

    return await rate(1, batch)


def after(ms: int) -> asyncio.Future[None]:
    """A future with a timer, which is cheaper than a task in asyncio.sleep."""
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    loop.call_later(ms / 1000, future.set_result, None)
    return future


def sleeper(ms: int) -> asyncio.Future[None]:
    return asyncio.Task(asyncio.sleep(ms / 1000), loop=asyncio.get_running_loop(), eager_start=True)


async def timers_cpu_ms(seconds: float) -> float:
    cpu_start, end, passes = time.process_time(), time.monotonic() + seconds, 0
    while (start := time.monotonic()) < end:
        for sleep in [after(1 + n % LONGEST_TIMER_MS) for n in range(SLEEPS)]:
            await sleep
        assert time.monotonic() - start >= LONGEST_TIMER_MS / 1000
        passes += 1
    return (time.process_time() - cpu_start) * 1000 / passes


def resident_bytes() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


async def bytes_each(begin: Callable[[int], asyncio.Future[None]]) -> float:
    await begin(1)
    before = resident_bytes()
    pending = [begin(PENDING_MS) for _ in range(SLEEPS)]
    growth = resident_bytes() - before
    await asyncio.gather(*pending)
    return growth / SLEEPS


def add_one(n: int) -> int:
    return n + 1


async def offload(lanes: int) -> float:
    loop = asyncio.get_running_loop()

    async def batch(numbers: range) -> None:
        for n in numbers:
            assert await loop.run_in_executor(pool, add_one, n) == n + 1

    with ThreadPoolExecutor(THREADS) as pool:
        return await rate(lanes, batch)


async def fetch() -> float:
    async def batch(numbers: range) -> None:
        for _ in numbers:
            async with session.get(TARGET) as response:
                assert response.status == 200 and await response.read() == BODY

    async with aiohttp.ClientSession() as session:
        return await rate(LANES, batch)


async def serve() -> float:
    async def answer(_: web.BaseRequest) -> web.Response:
        return web.Response(body=BODY, content_type="application/json")

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(TARGET)).start()
    return await asyncio.Future[float]()


async def sqlite() -> float:
    async def batch(numbers: range) -> None:
        for n in numbers:
            key = n * 7919 % ROWS
            [(name, price)] = await connections[n % THREADS].execute_fetchall(
                "SELECT name, price FROM items WHERE id = ?", (key,))
            assert int(name) == key and price == key * 3

    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(aiosqlite.connect(TARGET))
                       for _ in range(THREADS)]
        return await rate(LANES, batch)


WORKLOADS: dict[str, Callable[[], Awaitable[float]]] = {
    "spawn": spawn,
    "timers": lambda: warmed(timers_cpu_ms),
    "memory": lambda: bytes_each(after),
    "task-memory": lambda: bytes_each(sleeper),
    "offload": lambda: offload(1),
    "offload-64": lambda: offload(LANES),
    "fetch": fetch,
    "serve": serve,
    "sqlite": sqlite,
}

print(uvloop.run(WORKLOADS[sys.argv[1]]()))
