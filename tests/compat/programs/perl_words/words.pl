use strict;
use warnings;
use JSON::PP;

my %count;
$count{lc $_}++ for map { /\w+/g } <STDIN>;
print JSON::PP->new->canonical->encode(\%count), "\n";
