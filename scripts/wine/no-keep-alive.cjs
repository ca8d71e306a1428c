// Under Wine 8, a connection fails if TCP keep-alive is turned on before it is made.
const { Socket } = require("node:net");

Socket.prototype.setKeepAlive = function ignoreKeepAlive() {
	return this;
};
