class Pool {
  constructor(size, tables) {
    this.idle = Array.from({ length: size }, (_, id) => ({ id, tables }));
  }

  acquire() {
    if (this.idle.length === 0) {
      throw new Error('no connection available');
    }
    return this.idle.pop();
  }

  release(connection) {
    this.idle.push(connection);
  }
}

module.exports = { Pool };
