/* The values of --format. */
#pragma once

enum format { FORMAT_AUTO, FORMAT_JSON, FORMAT_TEXT, FORMAT_SARIF, FORMAT_GITHUB };
