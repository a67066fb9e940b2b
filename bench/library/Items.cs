using System.Runtime.InteropServices;

// One read-only connection, with its prepared query. It calls the system's SQLite directly, so
// that the build needs nothing from NuGet.
sealed partial class Items
{
    const string Library = "libsqlite3.so.0";
    const int ReadOnly = 0x1, NoMutex = 0x8000, Row = 100;
    readonly nint query;

    public Items(string path)
    {
        const string sql = "SELECT name, price FROM items WHERE id = ?";
        if (sqlite3_open_v2(path, out nint db, ReadOnly | NoMutex, 0) != 0 ||
            sqlite3_prepare_v2(db, sql, -1, out query, 0) != 0)
            throw new IOException($"cannot read {path}");
    }

    public (string Name, long Price) Find(long id)
    {
        if (sqlite3_bind_int64(query, 1, id) != 0 || sqlite3_step(query) != Row)
            throw new KeyNotFoundException($"no item {id}");
        string name = Marshal.PtrToStringUTF8(sqlite3_column_text(query, 0)) ?? "";
        long price = sqlite3_column_int64(query, 1);
        sqlite3_reset(query);
        return (name, price);
    }

    [LibraryImport(Library, StringMarshalling = StringMarshalling.Utf8)]
    private static partial int sqlite3_open_v2(string path, out nint db, int flags, nint vfs);
    [LibraryImport(Library, StringMarshalling = StringMarshalling.Utf8)]
    private static partial int sqlite3_prepare_v2(nint db, string sql, int size, out nint query,
                                                  nint tail);
    [LibraryImport(Library)]
    private static partial int sqlite3_bind_int64(nint query, int index, long value);
    [LibraryImport(Library)]
    private static partial int sqlite3_step(nint query);
    [LibraryImport(Library)]
    private static partial nint sqlite3_column_text(nint query, int column);
    [LibraryImport(Library)]
    private static partial long sqlite3_column_int64(nint query, int column);
    [LibraryImport(Library)]
    private static partial int sqlite3_reset(nint query);
}
