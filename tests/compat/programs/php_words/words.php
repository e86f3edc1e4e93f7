<?php
// ctype and iconv are modules, which are loaded through links in /etc/php.
echo json_encode([ctype_digit("42"), iconv_strlen("café"), ini_get("memory_limit")]), "\n";
