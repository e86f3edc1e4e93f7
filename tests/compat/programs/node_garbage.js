const live = [];
for (let round = 0; round < 200; round++) live[round % 20] = new Array(1e6).fill(round + 0.5);
console.log(live.length, live[19][0]);
