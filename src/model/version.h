/* Versions of components: M.m.p[-prerelease][-pkg.X.Y.Z][+name]. The part before "-pkg." is the
 * artifact's version, and "+name" never counts. */
#pragma once

bool akis_version_is_valid(const char *version);

/* Orders valid versions by artifact, as SemVer does, then by package, with none lowest. */
int akis_version_compare(const char *a, const char *b);

/* Whether `wanted` (null, "", "latest", "1", "1.2", an artifact or a whole version) admits it. */
bool akis_version_matches(const char *version, const char *wanted);
