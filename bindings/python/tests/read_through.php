<?php
// Reads each "key,size" line through php-memcache, and prints 1 for a hit and 0 for a miss.
error_reporting(0);
$cache = new Memcache();
foreach (array_slice($argv, 1) as $port) {
    $cache->addServer('127.0.0.1', (int) $port, false, 1, 1, -1);
}
while ($line = fgets(STDIN)) {
    [$key, $size] = explode(',', trim($line));
    $hit = $cache->get($key) !== false;
    if (!$hit) {
        $cache->set($key, str_repeat('x', (int) $size));
    }
    echo $hit ? '1' : '0';
}
