// The workloads on .NET. ../library.mjs describes them and the command line.
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Text;

static class Program
{
    const int Batch = 32, Lanes = 64, Threads = 2, Rows = 10_000, Sleeps = 100_000;
    const int LongestTimerMs = 100, PendingMs = 1000, TimerTickMs = 10;
    static readonly byte[] Body = Encoding.UTF8.GetBytes("{\"message\":\"Hello, World!\"}");
    static int warmUpMs, measureMs;

    static void Check(bool holds, [CallerArgumentExpression(nameof(holds))] string text = "")
    {
        if (!holds)
            throw new InvalidOperationException(text);
    }

    static async Task<double> Warmed(Func<int, Task<double>> measure)
    {
        await measure(warmUpMs);
        return await measure(measureMs);
    }

    static async Task<double> Drive(int lanes, Func<long, Task> batch, int ms)
    {
        var clock = Stopwatch.StartNew();
        long started = 0;
        async Task Lane(int _)
        {
            while (clock.ElapsedMilliseconds < ms)
                await batch(Interlocked.Add(ref started, Batch) - Batch);
        }
        await Task.WhenAll(Enumerable.Range(0, lanes).Select(Lane));
        return started / clock.Elapsed.TotalSeconds;
    }

    // `batch(first)` does the operations numbered from `first`, one after another.
    static Task<double> Rate(int lanes, Func<long, Task> batch)
    {
        return Warmed(ms => Drive(lanes, batch, ms));
    }

    static async Task<long> AddOneLater(Task<long> input) => await input + 1;

    static async Task Spawn(long first)
    {
        for (long n = first; n < first + Batch; n++) {
            var input = new TaskCompletionSource<long>();
            var child = AddOneLater(input.Task);
            input.SetResult(n);
            Check(await child == n + 1);
        }
    }

    static async Task<double> TimersCpuMs(int ms)
    {
        var cpuFrom = Environment.CpuUsage.TotalTime;
        int passes = 0;
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < ms; passes++) {
            long from = clock.ElapsedMilliseconds;
            var sleeps = new Task[Sleeps];
            for (int n = 0; n < Sleeps; n++)
                sleeps[n] = Task.Delay(1 + n % LongestTimerMs);
            await Task.WhenAll(sleeps);
            Check(clock.ElapsedMilliseconds - from >= LongestTimerMs - TimerTickMs);
        }
        return (Environment.CpuUsage.TotalTime - cpuFrom).TotalMilliseconds / passes;
    }

    // This kind of collection also gives free pages back to the system.
    static long ResidentBytes()
    {
        GC.Collect(GC.MaxGeneration, GCCollectionMode.Aggressive, blocking: true, compacting: true);
        return Environment.WorkingSet;
    }

    static async Task<double> BytesEach(Func<int, Task> begin)
    {
        await begin(1);
        ResidentBytes(); // The first reading loads code of its own.
        long before = ResidentBytes();
        var pending = new Task[Sleeps];
        for (int n = 0; n < Sleeps; n++)
            pending[n] = begin(PendingMs);
        double growth = ResidentBytes() - before;
        Check(!pending[0].IsCompleted);
        await Task.WhenAll(pending);
        return growth / Sleeps;
    }

    static async Task Offload(long first)
    {
        for (long n = first; n < first + Batch; n++)
            Check(await Task.Run(() => n + 1) == n + 1);
    }

    static async Task<double> Fetch(Uri url)
    {
        using var client = new HttpClient();
        async Task Get(long first)
        {
            for (int i = 0; i < Batch; i++)
                Check((await client.GetByteArrayAsync(url)).SequenceEqual(Body));
        }
        return await Rate(Lanes, Get);
    }

    static Task Answer(HttpContext context)
    {
        context.Response.ContentType = "application/json";
        context.Response.ContentLength = Body.Length;
        return context.Response.Body.WriteAsync(Body, 0, Body.Length);
    }

    static async Task<double> Serve(int port)
    {
        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.ConfigureKestrel(kestrel => kestrel.AddServerHeader = false);
        var app = builder.Build();
        app.Urls.Add(new UriBuilder("http", "127.0.0.1", port).ToString());
        app.Run(Answer);
        await app.RunAsync();
        return 0;
    }

    static Task<double> Sqlite(string path)
    {
        var idle = new ConcurrentQueue<Items>();
        while (idle.Count < Threads)
            idle.Enqueue(new Items(path));
        var permits = new SemaphoreSlim(Threads);
        async Task Query(long first)
        {
            for (long n = first; n < first + Batch; n++) {
                long id = n * 7919 % Rows;
                await permits.WaitAsync();
                idle.TryDequeue(out var items);
                var (name, price) = await Task.Run(() => items!.Find(id));
                idle.Enqueue(items!);
                permits.Release();
                Check(long.Parse(name) == id && price == id * 3);
            }
        }
        return Rate(Lanes, Query);
    }

    static Task<double> Run(string workload, string target)
    {
        switch (workload) {
        case "spawn":
            return Rate(1, Spawn);
        case "timers":
            return Warmed(TimersCpuMs);
        case "memory":
            return BytesEach(Task.Delay);
        case "task-memory":
            return BytesEach(async ms => await Task.Delay(ms));
        case "offload":
            return Rate(1, Offload);
        case "offload-64":
            return Rate(Lanes, Offload);
        case "fetch":
            return Fetch(new Uri(target));
        case "serve":
            return Serve(int.Parse(target));
        case "sqlite":
            return Sqlite(target);
        default:
            throw new ArgumentException($"no such workload: {workload}");
        }
    }

    static async Task Main(string[] args)
    {
        (warmUpMs, measureMs) = (int.Parse(args[1]), int.Parse(args[2]));
        Console.WriteLine(await Run(args[0], args.ElementAtOrDefault(3) ?? ""));
    }
}
