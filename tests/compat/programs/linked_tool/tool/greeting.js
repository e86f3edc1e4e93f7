module.exports = 'found beside the real file';
