<?php
// Prints what one PHP client sees of a server: client.php CLIENT PORT
[, $client, $port] = $argv;
$old = $client === 'memcache';
$cache = $old ? new Memcache() : new Memcached();
if (!$old) {
    $cache->setOption(Memcached::OPT_BINARY_PROTOCOL, $client === 'memcached-binary');
    $cache->setOption(Memcached::OPT_TCP_NODELAY, true);
}
$cache->addServer('127.0.0.1', (int) $port);

function show(mixed ...$results): void
{
    foreach ($results as $result) {
        echo json_encode($result), "\n";
    }
}

$large = str_repeat('large ', 100000);
show(
    $cache->set('user', ['name' => 'alice', 'age' => 30]),
    $cache->get('user'),
    $cache->add('user', 'other'),
    $cache->replace('absent', 'other'),
    $cache->set('count', 41),
    $cache->increment('count'),
    $cache->decrement('count', 50),
    $cache->increment('absent'),
    $cache->set('large', $large),
    $cache->get('large') === $large,
    $old ? $cache->get(['user', 'absent', 'count']) : $cache->getMulti(['user', 'absent', 'count']),
    $old ? $cache->set('gone', 'x', 0, 2592001) : $cache->set('gone', 'x', 2592001),
    $cache->get('gone'),
    $cache->delete('count'),
    $cache->delete('count'),
);
if (!$old) {
    $token = $cache->get('user', null, Memcached::GET_EXTENDED)['cas'];
    show($cache->cas($token, 'user', 'bob'), $cache->cas($token, 'user', 'carol'), $cache->touch('user', 100));
    $cache->setOption(Memcached::OPT_COMPRESSION, false);
    show($cache->append('user', '!'), $cache->get('user'), $cache->set('huge', $large . $large), $cache->getResultCode());
}
$stats = $old ? $cache->getStats() : current($cache->getStats());
show($stats['get_hits'], $stats['cmd_set'], $cache->flush(), $cache->get('user'));
