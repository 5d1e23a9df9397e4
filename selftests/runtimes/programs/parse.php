<?php
// SPDX-License-Identifier: GPL-2.0
// One request: PHP-Parser parses and prints its own source.
require 'PhpParser/autoload.php';

$parser = (new PhpParser\ParserFactory)->create(PhpParser\ParserFactory::PREFER_PHP7);
$printer = new PhpParser\PrettyPrinter\Standard;
$size = 0;
foreach (glob(get_include_path() . '/PhpParser/{,*/,*/*/}*.php', GLOB_BRACE) as $file)
    $size += strlen($printer->prettyPrintFile($parser->parse(file_get_contents($file))));
echo "parsed $size\n";
